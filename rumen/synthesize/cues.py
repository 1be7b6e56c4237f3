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
        self._source = rf"(?<!\w)(?:{'|'.join(alternatives)})(?!\w)" + (
            other_languages and f"|{other_languages}"
        )

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile(self._source.replace("'", "['’]"))

    def search(self, text: str) -> re.Match[str] | None:
        return self._pattern.search(text.lower())


_NOT = r"(?:\w{2,6}n't|cannot|not|never)"
_CLAUSE = r"(?:^|(?<=[;:,—–(-] )|(?<=\() ?)"
_FIXED = r"(?:fixed|solved|resolved|cured|mitigated|addressed|worked around)"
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

PROBLEM = Cue(
    r"fail(?:s|ed|ing|ures?)?(?! fast)|crash\w*|hang(?:s|ing)?|hung|freez\w+|froze\w*|stall(?:s|ed|ing)?|stuck",
    r"tim(?:es|ed|ing|e) out|timeouts|leak\w*|deadlock\w*|race|segfault\w*|panic\w*|oom\w*|out of memory",
    r"(?:errors?|exceptions?|bugs?)(?! (?:handl|track|report|log|budget|code|page|format|are |go |use))",
    r"\w{2,40}(?:error|exception)|econn\w+|enoent|eacces|eaddrinuse|etimedout|emfile|npe|(?:50[0234]|40[139]|429)s?",
    r"broken?|breaks|flak\w+|regress\w+|corrupt\w*|wrong\w*|incorrect\w*|unexpected\w*|missing|lost|loses",
    r"exhaust\w+|refus\w+|reject(?:s|ed)|denied|throws?|thrown|dies|died|killed|duplicated?s?|twice|stale|slow",
    r"ignored|garbled|truncated|mismatch\w*|overflow\w*|disappear\w*|drift\w*|drops|off by|too (?:many|long)",
    rf"unable to|(?:does|did|is|was|are|wo|ca|could)(?:n't| ?not)|no longer|{_NOT} work\w*|stop(?:s|ped) \w+ing",
    other_languages=r"fehler|schlägt|stürz|absturz|bricht|hängt|zeitüberschreitung|erreur|échou|falla|falha"
    r"|ошибк|падает|エラー|失敗|落ち|タイムアウト|不具合|できない|错误|失败|崩溃|超时|报错",
)
CAUSE = Cue(r"root cause|cause:|the cause|caused by|because|due to|turned out|culprit|ursache")
RULE = Cue(r"^(?:always|never|prefer|use|avoid|do not|don't)|prefers?|convention|policy|decided|we use")
REPORT = Cue(
    r"(?:steps? )?to reproduce|repro steps|(?:expected|actual) (?:result|behaviou?r)s?|expected:|test ?case"
)

# These say that something was fixed, and how.
FIX = Cue(
    rf"{_CLAUSE}(?:(?:the|our|my|a) )?(?:(?:real|actual|final|only|temporary|quick|correct|working) )?{_LABEL}"
    r"(?: (?:for|to) [^:;]{1,80}?| applied| that worked)?(?: ?:| [—–-]| (?:was|is)(?= (?:to|a|an|\w+ing) |:))",
    rf"{_FIXED} (?:it |this |that )?(?:by|with|via|through|using|after|once)",
    rf"(?:{_CLAUSE}|(?:i|we|i've|we've|have|and|finally) ){_FIXED}{_NO_ADJECTIVE}"
    r"(?: [^;]{1,200}?)?(?: by \w+ing| (?:with|via)(?= )|:|;| [—–])",
    r"\w{2,20}ing [^;]{1,200}? (?:fixe[ds]|solve[ds]|resolve[ds]|cured|stopped|eliminated) (?:it|this|that|the|them)",
    r"(?:which|that) (?:fixed|solved|resolved|cured) (?:it|the)|did the trick|what (?:fixed it|worked) was",
    r"(?:went away|goes away|is gone|are gone|works again|now works|works now|stopped \w+ing) (?:after|once|since)",
    r"as a (?:temporary )?work-?around,? (?:we|i|you|\w+ed)",
    rf"to fix (?:it|this|that),? (?:(?:i|we) {_CHANGED}|{_CHANGE})",
    other_languages=r"(?:lösung|behebung|solución|solução|correctif|решение|解決策?|対処|対策|修正|解决方[法案]|修复) ?[:：]"
    r"|(?:behoben|gelöst),? (?:durch|mit|indem)|durch .{1,120} (?:behoben|gelöst)|(?:corrigé|résolu) (?:en|par|avec)"
    r"|(?:solucionado|resuelto|corregido|arreglado|corrigido|resolvido) (?:al|con|com|\w+ndo)\b|исправлено"
    r"|(?:て|で|により)(?:解決|修正|解消)(?:した|しました|済み)|通过.{1,60}(?:解决|修复)了?",
)
# These say so without saying how. The next sentence often does.
BARE_FIX = Cue(rf"^(?:(?:i|we) )?(?:finally )?{_FIXED}{_NO_ADJECTIVE}(?= \S+ \S)")
# A change, which is the fix only where a note tells of a problem, then of this, and then of no more trouble.
CHANGE_MADE = Cue(rf"(?:{_CLAUSE}|so )(?:(?:i|we) )?{_CHANGED}(?= \S+ \S)")
CHANGE_ADVISED = Cue(rf"(?:^|(?<=[;:—–] )|so )(?:always )?{_CHANGE}(?= \S+ \S)")
PURPOSE = Cue(r"to (?:fix|stop|avoid|prevent)|instead|no more|no longer|gone|since then")

UNSURE = Cue(
    r"would|should|could|might|may|will|\w+'ll|\w+'d|let me|let's|lets|going to|plan(?:ned|ning|s)?(?= to|:)|todo",
    r"maybe|perhaps|probably|possibl[ey]|potential\w*|hopefully|propos\w+|suggest\w*|ideal\w*|likely|untested",
    r"i (?:think|thought|guess|believe|hope)|needs? to|needed|want|try|tried|trying|attempt\w*|if|whether|please",
    r"(?:can|must|to) be|supposed\w*|claimed|consider|partial\w*|next step|tbd|none|unknown|pending|n/a",
    other_languages=r"vielleicht|sollte|könnte|peut-être|quizá|かもしれ|予定|可能",
)
DENIAL = Cue(rf"{_NOT}|no|nothing|neither|without|nicht|keine?|pas")
CORRECTION = Cue(
    rf"{_NOT} (?:actually |really |fully )?(?:help|fix|solve|resolve)\w*",
    rf"(?:that|this|it|which|fix|change|workaround|but) (?:\w+ )?(?:did ?n[o']t|does ?n[o']t) (?:work|hold)",
    r"still (?:\w+ )?(?:fail|crash|hang|happen|occur|broken|tim(?:es|ing) out|leak|see|get|throw|there|flak)\w*",
    r"revert(?:ed|ing)|rolled (?:it |that )?back|backed (?:it |that )?out|came back|is back|no (?:effect|difference)",
    rf"(?:i|that|this|diagnosis|fix) was wrong|{_NOT} the (?:real |actual |root )?(?:cause|fix|problem)|red herring",
    r"correction:|scratch that|made (?:it|things) worse|same (?:error|failure|crash)|persists|(?:fail|crash)\w* again",
    other_languages=r"immer noch|nicht geholfen|sigue fallando|直らな|解決しな|仍然",
)

# Said of a problem that someone stopped working on.
LEFT_OPEN = Cue(
    rf"{_NOT} (?:yet |been |fully |get it )?(?:resolved|fixed|solved|figured|root-caused|diagnosed)|unresolved|unsolved",
    r"no (?:\w+ )?(?:fix|solution|workaround|resolution|cause|luck)(?: or \w+)?(?= found| yet| so far| identified|[.,;]|$)",
    rf"(?:{_NOT}|unable to|failed to|yet to) (?:yet |able to )?(?:find|found|identif\w+|determine|track down|work out|figure out)"
    r" (?:out )?(?:why|what|(?:a|the|any) (?:root )?(?:fix|cause|solution|reason))",
    rf"(?:{_NOT}|unable to|failed to) (?:fix|resolve|solve) (?:it|this|the)|nothing (?:helped|worked)",
    r"cause (?:is |remains )?(?:still )?(?:unknown|unclear|not found)|(?:no idea|not sure|don't know) why",
    r"(?:still|remains?|left|leaving)(?: it| this)? open(?=[.,;:]|$| for)|open (?:problem|issue|bug):|gave up|giving up",
    r"ran out of time|still (?:investigating|debugging|stuck)|needs? (?:more|further) (?:investigation|debugging)",
    other_languages=r"nicht (?:gelöst|behoben)|ungelöst|keine lösung|non résolu|pas (?:encore )?résolu|sin resolver"
    r"|не решен|未解決|解決していない|原因不明|未解决|没有解决",
)
# Said all through any debugging, so it counts only as a session's last word.
STILL_FAILING = Cue(
    r"still (?:\w+ )?(?:fail|crash|hang|happen|occur|broken|tim(?:es|ing) out|leak|throw|flak|deadlock|drop|error)\w*",
    r"still (?:get|see|hit|return|reject|di)\w*(?= .{0,60}(?:error|exception|timeout|\d{3}))",
    rf"still {_NOT} work\w*|keeps (?:failing|crashing|timing out|hanging)|persists",
    other_languages=r"immer noch|sigue fallando|まだ.{0,20}(?:失敗|エラー)|仍然(?:失败|报错)",
)
SETTLED = Cue(
    rf"{_FIXED}{_NO_ADJECTIVE}|(?:works?|working|pass(?:es|ing)?|green|succeeds) (?:now|again)|now (?:works?|pass\w*)",
    r"(?:that|it) (?:worked|works|did it)|tests? (?:are )?(?:pass(?:es|ed|ing)?|green)|went away|is gone|all green",
    r"found (?:it|the (?:root )?cause)|never ?mind|won't fix",
    other_languages=r"behoben|gelöst|解決し[たま]|已解决",
)
LEANS_BACK = Cue(rf"{_FIXED} (?:it|this|that|by|with)|{_LABEL}|(?:that|it|this) (?:\w+ed|works|did)")
SUPPOSING = Cue(r"if|whether|unless|in case|should|would|expect\w*|make sure|verify|confirm|was|were|had")
ATTEMPT = Cue(r"^(?:(?:i|we) )?(?:also )?(?:tried|trying|let me|let's|will|ruled out|checked)|^i'll")
