"""What one sentence claims: a problem, a fix, a correction, or that something is still open.

A word alone ("fixed", "still", "todo") is in nearly every transcript, so each cue is a construction.
English is covered broadly; German, French, Spanish, Portuguese, Russian, Japanese and Chinese by their
commonest forms. A missed fix is still quoted, only not called one, so every doubt goes against the cue.
"""

import re
from functools import cached_property


class Cue:
    """Alternatives, compiled on first use: a run with nothing to do needs none."""

    def __init__(self, *alternatives: str, other_languages: str = "") -> None:
        """An alternative matches whole words. `other_languages` matches anywhere, even inside a word."""
        self._alternatives, self._other_languages = alternatives, other_languages

    def __or__(self, other: "Cue") -> "Cue":
        abroad = "|".join(filter(None, (self._other_languages, other._other_languages)))
        return Cue(*self._alternatives, *other._alternatives, other_languages=abroad)

    @cached_property
    def _english(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\w)(?=\S)(?:{'|'.join(self._alternatives)})(?!\w)".replace("'", "['’]"))

    @cached_property
    def _abroad(self) -> re.Pattern[str] | None:
        """Apart, since the engine can then skip to the letters that begin one."""
        return re.compile(self._other_languages) if self._other_languages else None

    def search(self, text: str) -> re.Match[str] | None:
        lowered = text.lower()
        return self._english.search(lowered) or (self._abroad.search(lowered) if self._abroad else None)

    def blank(self, text: str) -> str:
        """The text in lower case, without the English that the cue finds."""
        return self._english.sub(" ", text.lower())


_NOT = r"(?:\w{3,7}+(?<=n)'t|cannot|not|never)"
_CLAUSE = r"(?:^|(?<=[;:,—–(>→-] )|(?<=\() ?)"
# Not the CSS value.
_FIXED = (
    r"(?:(?<!position:)(?<!position: )(?<!position )(?<!layout: )fixed"
    r"|solved|resolved|cured|mitigated|addressed|worked around)"
)
_LABEL = r"(?:fix|solution|resolution|work-?around|work around|remedy)"
# "Fixed" is as often an adjective.
_NO_ADJECTIVE = (
    r"(?![ -](?:width|height|size|length|position\w*|header|footer|layout|point|rate|number|value|version"
    r"|element|div|price|cost|window|set|list|order|delay|interval|seed|amount|column|row)s?\b)"
)
_CHANGED = (
    r"(?:added|bumped|capped|changed|disabled|downgraded|dropped|enabled|increased|lowered|made|moved|pinned"
    r"|raised|reduced|removed|renamed|replaced|rewrote|set|switched|turned off|upgraded|wrapped)"
)
_CHANGE = (
    r"(?:add|bump|call|cap|disable|enable|increase|lower|move|pass|pin|raise|reduce|remove|replace|run|set"
    r"|switch|turn off|upgrade|use|wrap)"
)

_FAILURES = (
    r"fail(?:s|ed|ing|ures?)?(?! fast| modes?\b| handl)|crash\w*(?![ -](?:recover|report|safe))",
    r"hang(?:s|ing)?|hung|freez\w+|froze\w*|stall(?:s|ed|ing)?",
    r"tim(?:es|ed|ing|e) out|timeouts|leak\w*|deadlock\w*|race(?! detect)|segfault\w*|panic\w*",
    r"oom\w*|out of memory",
    r"(?:errors?|exceptions?)(?![ -](?:handl|track|report|log|budget|code|page|format|go |use|are logged))",
    r"(?=\w{7})\w{2,40}(?:error|exception|notfound|doesnot\w+|denied|exceeded)",
    r"econn\w+|enoent|eacces|eaddrinuse|etimedout|emfile|enospc|err_\w+|npe|sig(?:kill|segv)",
    r"(?<![=(-])(?:50[0234]|40[139]|41[35]|429)s?(?! ?(?:ms|rows|px|items|lines|[kmg]b))",
    r"stuck|is locked|already exists|not found",
    r"broken?|breaks|flak\w+|corrupt\w*|exhaust\w+|refus\w+|reject(?:s|ed|ions?)|denied|throws?|thrown",
    r"dies|died|killed|garble[sd]|mismatch\w*|overflow\w*|disappear\w*|drops|misses|loses|off by",
    rf"{_NOT} work\w*|stop(?:s|ped) \w+ing|duplicated? \w+s|too (?:many|slow)",
    r"(?=\w++ twice)(?:\w+s|\w+ed|sent|run) twice",
)
_FAILURES_ABROAD = (
    r"fehler|schlägt|stürz|absturz|bricht|hängt|zeitüberschreitung|erreur|échou|falla|falha|ошибк|падает"
    r"|エラー|失敗|落ち|タイムアウト|不具合|できない|错误|失败|崩溃|超时|报错"
)
FAILURE = Cue(*_FAILURES, other_languages=_FAILURES_ABROAD)
COMPLAINT = Cue(r"warn(?:s|ings?)|complain\w*|flag(?:s|ged|ging)(?= it| the| an?)")
# Wider, and so also true of much idle talk.
AMISS = Cue(
    r"bugs?|regress(?:ed|ions?)(?! test)|wrong\w*|incorrect\w*|unexpected\w*|missing|lost|twice|stale|slow",
    r"ignore[ds]|dropped|truncated|drift\w*|too long|unable to|no longer|unused|invalid",
    r"ran out|never",
    r"(?:does|do|did|is|was|are|wo|ca|can|could)(?:n't| ?not)",
    r"nicht|ne \w+ pas|no (?:funciona|puede)\w*|не(?= )",
    other_languages=r"ない|无法|無法|不能|卡住",
)
DIAGNOSIS = Cue(
    r"root cause|found it|found the (?:cause|bug|problem|issue)",
    r"the (?:\w+ )?(?:problem|issue|cause|bug) (?:is|was)|(?:problem|issue|bug)(?=:)",
    other_languages=r"ursache|原因|根因",
)
ABSENT = Cue(
    r"(?:no|zero|0|without|not an?|free of) (?:[\w/-]+ ){0,2}(?:error|warning|fail|regression|bug|crash)\w*"
    r"(?:,? (?:or |and )?(?:error|warning|fail)\w*)?",
    r"(?:errors?|warnings?|failures?|failed)(?:\(s\))?[:=] ?(?:0|none)|error[ -]free",
    r"no longer (?:fail|crash|hang|leak|throw)\w*|(?:nothing|none) (?:\w+ )?(?:fail|broke)\w*",
)
# A warning that is counted, waved off or told beside a success is a remark, as is one about untracked files.
UNTRACKED = Cue(r"untracked")
WAVED_OFF = Cue(
    r"succe(?:eds?|eded|ss\w*)|pass(?:es|ed|ing)?|clean(?:ly)?|fine|green|(?:no|zero|0) (?:\w+ )?errors?",
    r"(?:\d+|only|same|usual|few|some|remaining) (?:\S+ ){0,4}warnings?",
    r"remain|unrelated|unchanged|harmless|benign|cosmetic|ignored?",
)
ERROR_MESSAGE = Cue(
    r"\w{0,40}(?:error|exception|fatal|panic|warn(?:ing)?|fail(?:ed)?)\b[^\n:]{0,12}(?=[:\]] *\S)",
    r"econn\w+|enoent|eacces|eaddrinuse|etimedout|emfile|enospc",
)
# What someone is told to do, or is about to do.
ORDER = Cue(
    r"^(?:\w+[,.!]? ){0,2}(?:let me|let's|i'll|i will|i (?:just )?need to|i'm going to|please)",
    r"^(?:(?:now|also|then|next|first|(?:can|could) you),? )*(?:add|analy[sz]e|check|consider|create|ensure"
    r"|explain|find|fix|handle|implement|investigate|debug|keep|look|make|read|remove|replace|report|review"
    r"|run|scan|summari[sz]e|update|use|verify|write)(?= (?!fail|crash|is |was |does|hangs|times ))",
    r"^now the|^you (?:are|must|should|will)|^(?:do not|don't)",
)
# An order that names the trouble, where others only say to look for some.
ASKS_WHY = Cue(r"why|fix(?= \S+ \S+ \S)|debug|investigate")
ANY_TROUBLE = FAILURE | COMPLAINT | DIAGNOSIS | AMISS | ASKS_WHY
TAKING_UP = Cue(r"review|continu(?:e|ing)|resume|carry on|pick(?:ing)? up|follow[ -]up|left off|hand-?off")
CHANGE_TOLD = Cue(
    rf"(?:^|(?<=[:—–-] ))(?:i |i've |we )?(?:{_CHANGED}|created|updated|implemented|extracted|returns|now)"
)
RULE = Cue(r"^(?:always|never|prefer|use|avoid|do not|don't)|prefers?|convention|policy|decided|we use")
WISH = Cue(rf"{_CLAUSE}(?:add|implement|support|expose|allow|document|create)|feature request|would be nice")

# These say that something was fixed, and how.
FIX = Cue(
    rf"{_CLAUSE}(?:(?:the|our|my|a) )?(?:(?:real|actual|final|only|temporary|quick|correct|working) )?"
    rf"{_LABEL}(?: (?:for|to) [^:;]{{1,80}}?| applied| that worked)?"
    r"(?: ?:| [—–-]| (?:was|is)(?= (?:to|a|an|(?!working|missing|pending)\w+ing) |:))",
    rf"{_CLAUSE}the (?:real |actual )?{_LABEL} (?:was|is)(?= (?!in |on |\w+ed |now |also |still )\S+ \S+ \S)",
    rf"{_FIXED} (?:in|on) \S{{1,40}} by \w+ing",
    # "The name is resolved via DNS" tells of no fix.
    rf"(?<!\bis )(?<!\bare )(?<!\bgets ){_FIXED} "
    r"(?:it |this |that )?(?:by|with|via|through|using|after|once)",
    rf"(?:this|it|issues?|problems?|errors?|bugs?) (?:is|are) {_FIXED} (?:by|with|after)|{_FIXED} by \w+ing",
    rf"(?:{_CLAUSE}|(?:i|we|i've|we've|have|and|finally) ){_FIXED}{_NO_ADJECTIVE}"
    r"(?: [^;]{1,200}?)?(?: by \w+ing| (?:with|via)(?= )|:|;| [—–])",
    rf"{_CLAUSE}(?:\w+[ -]){{0,2}}\w{{2,20}}ing [^;]{{1,200}}? "
    r"(?:fixe[ds]|solve[ds]|resolve[ds]|cured|stopped)"
    r" (?:it|this|that|the|them)",
    r"(?:which|that) (?:fixed|solved|resolved|cured) (?:it|the)|did the trick|what (?:fixed it|worked) was",
    r"(?:went away|goes away|is gone|are gone|works again|now works|works now) (?:after|once|since)",
    r"stopped (?:failing|crashing|hanging|leaking|timing out) (?:after|once)",
    r"\w+ed [^;]{8,200} and (?:it |they |everything )?(?:(?:works|passes|completes|succeeds) now|now works)",
    r"as a (?:temporary )?work-?around,? (?:we|i|you|\w+ed)",
    rf"to fix (?:it|this|that),? (?:(?:i|we) {_CHANGED}|{_CHANGE})",
    other_languages=r"(?:lösung|behebung|solución|solução|correctif|решение) ?:"
    r"|(?:解決策?|対処|対策|修正|解决方[法案]|修复) ?[:：]"
    r"|(?:behoben|gelöst),? (?:durch|mit|indem)|durch .{1,120} (?:behoben|gelöst)"
    r"|(?:corrigé|résolu) (?:en|par|avec)|исправлено"
    r"|(?:solucionado|resuelto|corregido|arreglado|corrigido|resolvido) (?:al|con|com|\w+ndo)\b"
    r"|(?:て|で|により)(?:解決|修正|解消)(?:した|しました|済み)|通过.{1,60}(?:解决|修复)了?",
)
# What was fixed, where the sentence says.
FIXED_THING = Cue(
    rf"{_FIXED} (?!(?:by|with|via|in|after|using|it|this|that)\b)(.+?)(?= by | with | via |[:;,]|$)"
)

UNSURE = Cue(
    r"would|should|could|might|may|will|\w+'ll|\w+'d|let me|let's|lets|going to|plan(?:ned|ning|s)?(?= to|:)",
    r"todo|maybe|perhaps|probably|possibl[ey]|potential\w*|hopefully|propos\w+|suggest\w*|ideal\w*|likely",
    r"i (?:think|thought|guess|believe|hope)|needs? to|want|try|tried|trying|attempt\w*|if|whether|please",
    r"(?:can|must|to) be|supposed\w*|claimed|consider|part(?:ly|ial\w*)|next step|untested|looks like",
    other_languages=r"vielleicht|sollte|könnte|peut-être|quizá|かもしれ|予定|可能",
)
# Said in the same message as "Fix: ..." or "The fix is ...", these make it an offer.
OFFER = Cue(
    r"(?:my|the|proposed|this) plan(?= ?:| is\b|$)|^plan(?= ?:|$)",
    r"option (?:[a-d]|\d)|(?:two|three|few) options",
    r"(?:shall|should) (?:i|we)|(?:want|like) me to|which (?:one )?(?:do|would) you|ok(?:ay)? to proceed",
)
# Within a cue of `FIX`, these say that the fix was made, whatever is offered next.
DONE = Cue(_FIXED, r"was|applied|worked|did the trick|went away|stopped")
# After "Fix:", these make it a wish or a blank.
NOT_YET = Cue(
    r"^(?:tbd|none|unknown|pending|n/a|not?|nothing|keine?|https?://\S+$)",
    r"^(?:(?!so |which |that )[^\s,;]+ ){0,8}(?:should|would|could|might|needs?(?= to| the| an?))",
)
# Said of what follows. Further off, a "not" belongs to the problem: "uploads not showing up fixed by ...".
DENIAL = Cue(rf"(?:{_NOT}|no|nicht|keine?|pas)(?: (?!\w+ing\b)\S+){{0,3}}$|nothing|neither")
_STILL = r"still (?:\w+ )?(?:fail|crash|hang|happen|occur|tim(?:es|ing) out|leak|throw|flak|deadlock|drop)\w*"
_PERSISTS = r"(?:it|problem|issue|error|failure|bug|crash) persists|same (?:error|failure|crash)"
CORRECTION = Cue(
    _STILL,
    _PERSISTS,
    rf"{_NOT} (?:actually |really |fully )?(?:help|fix|solve|resolve)\w*",
    r"still (?:broken|there|see\w*|get\w*)",
    r"(?:that|this|it|which|fix|change|workaround|but) (?:\w+ )?(?:did|does) ?n(?:o|')t (?:work|hold)",
    r"revert(?:ed|ing)|(?:rolled|backed) (?:it |that )?(?:back|out)",
    r"came back|is back|no (?:effect|difference)",
    rf"(?:i|that|this|diagnosis|fix) was wrong|{_NOT} the (?:real |actual |root )?(?:cause|fix|problem)",
    rf"still {_NOT} work\w*|(?:that|this) (?:was|is)(?:n't| not) it|spoke too soon|^nope|no dice",
    r"undo (?:that|it|this|the)|undid|^undone|(?:happened|happening|died|broke|broken) again",
    r"(?:fail|crash|die|break)\w* (?:in |exactly )?the same way|(?:chang|help)(?:ed|es|s) nothing",
    r"red herring|correction:|scratch that|made (?:it|things) worse|(?:fail|crash)\w* again",
    other_languages=r"immer noch|nicht geholfen|sigue fallando|直らな|解決しな|仍然",
)

# Said of a problem that someone stopped working on.
UNSOLVED = Cue(
    rf"{_NOT} (?:yet |been |fully |get it )?(?:resolved|fixed|solved|figured|root-caused|diagnosed)"
    r"(?= yet| out| and| so far| by| in this| today| ?[.,;:)—–]|$)",
    rf"{_NOT} figure (?:it|this|that) out|(?:issue|problem|bug) remains(?=[.,;]|$)|an open (?:problem|bug)",
    r"(?:unresolved|unsolved)(?= for| so far| at| as| after| ?[.,;:)—–-]|$)",
    r"no (?:\w+ )?(?:fix|solution|workaround|resolution|cause|luck)(?: or \w+)?"
    r"(?= found| yet| so far| identified| was found|[.,;]|$)",
    rf"(?:{_NOT}|unable to|failed to|yet to) (?:yet |able to )?(?:find|found|identif\w+|determine|track down)"
    r" (?:a|the|any) (?:root )?(?:fix|cause|solution|reason)",
    rf"(?:{_NOT}|unable to|failed to) (?:fix|resolve|solve) (?:it|this|the)|nothing (?:helped|worked)",
    r"cause (?:is |remains )?(?:still )?(?:unknown|unclear|not found)|open (?:problem|issue|bug):",
    r"still (?:investigating|debugging|stuck)|needs? (?:more|further) (?:investigation|debugging)",
    other_languages=r"nicht (?:gelöst|behoben)|ungelöst|keine lösung|non résolu|pas (?:encore )?résolu"
    r"|sin resolver|не решен|未解決|解決していない|原因不明|未解决|没有解决",
)
# Said all through any debugging, and of much else. It counts as a session's last word on a failure.
STILL_TROUBLED = Cue(
    _STILL,
    _PERSISTS,
    r"still (?:get|see|hit|return|reject|di|error)\w*(?= .{0,60}(?:error|exception|timeout|\d{3}))",
    rf"still broken(?= (?:on|in|after|for|when|with|under)\b|[^ ]|$)|still {_NOT} work\w*",
    r"keeps (?:failing|crashing|timing out|hanging)|(?:no idea|not sure|know|(?:find|figure|work) out) why",
    r"(?:still|remains?|left|leaving)(?: it| this)? open(?=[.,;:]|$| for (?:now|tomorrow))",
    r"(?:^|(?<=[;,] )|(?:i|we) )(?:gave|giving) up",
    r"ran out of time|park(?:ed|ing) (?:it|this)|blocked on this|(?:i'm|we're) stuck",
    other_languages=r"immer noch|sigue fallando|まだ.{0,20}(?:失敗|エラー)|仍然(?:失败|报错)",
)
STILL = Cue(r"still|again|keeps")
SETTLED = Cue(
    rf"{_FIXED}{_NO_ADJECTIVE}|(?:works?|working|pass(?:es|ing)?|green|succeeds) (?:now|again)",
    r"now (?:works?|pass\w*)|(?:that|it) (?:worked|works|did it)",
    r"tests? (?:are )?(?:pass(?:es|ed|ing)?|green)|(?:ci|build|pipeline) (?:is green|passes)",
    r"went away|is gone|all green|found (?:it|the (?:root )?cause)|never ?mind|won't fix",
    r"i got it(?=[.,!]| working|$)|figured it out|^all good",
    other_languages=r"behoben|gelöst|解決し[たま]|已解决",
)
SUPPOSING = Cue(r"if|whether|unless|in case|should|would|ma[dk]e sure|verif\w+|ensure\w*|(?:was|were)(?= $)")
INTENDED = Cue(r"as (?:expected|designed|intended)|on purpose|correctly (?:fail|throw|reject)\w*|red phase")
# About the work on a problem, which these leave unnamed.
ASIDE = Cue(
    _PERSISTS,
    r"(?:i'm|we're) stuck(?! on| with)",
    r"^(?:(?:i|we|next|now) ){0,2}(?:also |have )?(?:tried|trying|let me|let's|will|i'll|ruled out|checked)",
)


def is_problem(text: str) -> bool:
    return bool(FAILURE.search(text) or AMISS.search(text))
