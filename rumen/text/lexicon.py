"""What is known about words before any store is read. A young store has too few texts to learn it."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Grammar, in the languages that developers write most. These never count.
FUNCTION_WORDS = _words("""
    a about above after again against all also am an and any are aren't as at be because been before being
    below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't down
    during each either else etc even ever every few for from further had has hasn't have haven't having he
    her here here's him his how however i i'd i'll i'm i've if in into is isn't it it's its itself just may me
    might more most much must my neither no nor not of off on once only onto or other our ours out over own
    per same shall she should shouldn't since so some still such than that that's the their them then there
    there's these they they're this those though through thus to too under until up upon us very via was
    wasn't we we'll we're we've were weren't what what's when where whether which while who whom whose why
    will with within without won't would wouldn't yet you you'd you'll you're you've your yours

    aber alle als auch auf aus bei beim bin bis bitte da damit dann das dass dem den denn der des die diese
    diesem diesen dieser dieses doch du durch ein eine einem einen einer eines er es für habe haben hat hatte
    ich ihr im immer ins ist jetzt kann kein keine mehr mit muss nach nicht noch nun nur ob oder ohne schon
    sehr sein sich sie sind soll sollte über um und uns unter vom von vor war waren weil wenn werden wie
    wieder wir wird wurde wurden zu zum zur

    au aux avec ce ces cette dans de elle en est et être il je la le les mais ne nous ou par pas pour que qui
    se sont sur un une vous été al como con cuando del el esta este está las lo los para pero por porque sin
    su una ya ao com dos em foi na não uma che di della il non sono è dat een het niet van voor
    и в во не на с со что как по из за для это но к у о от при после уже мы я он она был была было

    redacted private http https www
""")

# How people address each other. A line with many of these is conversation.
CONVERSATION = _words("""
    let let's lets me i'll you your you're we'll please thanks thank ok okay yes yeah yep sure great perfect
    excellent good nice sorry apologies absolutely exactly right now next ahead hmm wait maybe
    bitte danke gut ja nein jetzt weiter lass merci oui gracias vale sí
""")

# The routine of working with an agent, whatever the subject.
ROUTINE = _words("""
    add adding again agent approach assistant begin branch change check ci clean code codebase commit complete
    confirm context continue current diff docs documentation done edit everything explain file finish fix
    git green help implement lint linter look make merge message need open pass plan pr proceed progress pull
    push read ready rebase remain repo repository request revert review run ran see session show stage start
    status step suite summary task tell test think today todo try understand update user verify want work
    write
    ausführen ausgeführt änderung änderungen committen erledigt fertig grün laufen prüfen pushen
    テスト コミット プッシュ 実行 確認 変更 修正 完了 成功 测试 提交 推送 运行
""")

# Frequent in any developer's notes, though a small store may hold each of them only once.
COMMON = _words("""
    able actual add already always another app application around available back bad become better big break
    broke broken bug build call came case cause change come correct create data day decide default different
    error example expect fail failure feature find fine first fix follow found function get give go going got
    happen instead issue keep kept know last later leave like line list little long lot made many mean method
    miss move name never new nothing number old one page part place possible problem project put really reason
    remove replace result return say second seem service set small solve something stop support switch system
    take thing three time turn two type use used using value version way week well went whole wrong
    fehler problem behoben lösung neu neue エラー 問題 原因 解決 発生 対応 错误 问题
""")

# A message with one of these reports an error, which is often spelled in plain words.
FAILURE = _words("""
    error errors exception fail fails failed failing failure crash crashes crashed crashing dies died panic
    panics panicked segfault deadlock hangs timeout denied refused rejected throws warns warning invalid
    400 401 403 404 405 408 409 413 415 422 429 500 502 503 504
    fehler fehlgeschlagen absturz erreur échec fallo falha erro ошибка ошибкой падает
    エラー 失敗 错误 失败 报错
""")

# Words of any day's work. Two sentences that share only these are not about the same problem.
EVERYDAY = _words("""
    actually already back bad couldn didn doesn don done first get gets getting going good got hasn haven
    isn keep keeps kept last later left let like look looking looks made make many maybe need needs new next
    nothing now okay one please quite really remain remains right see seem seems something sure thing things
    think three today tomorrow tried try trying two use used using want wasn way well won yes assistant
    branch broke broken bug bugs cause caused change changed changes check checks code commit debug
    debugging error errors fail failed failing fails failure failures figure file files find fix fixed fixes
    fixing found happen happening happens idea investigate investigating investigation issue issues lint
    linter linting luck open pass passed passes passing problem problems push reason resolve resolved root
    run running runs session solution solved step steps suite test tests time todo unknown unresolved update
    user work workaround worked working works wrong
""")
