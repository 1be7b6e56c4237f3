"""Answers to questions, of which a plain yes or no also decides a rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rumen.errors import UsageError
from rumen.ledger import stored_questions, stored_rules
from rumen.ledger.database import Ledger
from rumen.ledger.finding import Row
from rumen.ledger.rows import users_words
from rumen.model.evidence import Evidence
from rumen.model.rules import Rule
from rumen.privacy.own_text import defused
from rumen.prose.insights import fix_of
from rumen.rules.lines import flaw_of
from rumen.text.markup import code
from rumen.text.sentences import clip
from rumen.wording import inline

_MAX_FIX_CHARS = 280


# The whole answer must be made of these. "Yes, but…" and "done with this" decide nothing.
_YES = r"y|yes|yeah|yep|ok|okay|sure|done|added|accept(?:ed)?|agreed|(?:do|add|accept|keep) it|please do"
_NO = r"n|no|nope|nah|never|reject(?:ed)?|(?:drop|reject) it|don.?t|do not"


@dataclass(frozen=True)
class Answered:
    question: Row
    rule: Rule | None = None  # as the answer left it
    note: str = ""  # what became of the rule


def plain_answer(words: str) -> bool | None:
    """True for a plain yes, False for a plain no, and None for anything else."""
    for meaning, pattern in ((True, _YES), (False, _NO)):
        phrases = rf"(?:{pattern})(?:[ ,.!]+(?:{pattern}|please|thanks|thank you))*"
        if re.fullmatch(phrases, words[:200].strip(" \t\r\n.!\"'“”"), re.IGNORECASE):
            return meaning
    return None


def answer(ledger: Ledger, prefix: str, words: str, *, may_accept: bool = True) -> Answered:
    """`may_accept` is false where the words come from an agent."""
    question, words = stored_questions.get_question(ledger, prefix), users_words(words, "answer")
    id_, meaning = str(question.id), plain_answer(words)
    if question.kind != "make_rule":
        return Answered(stored_questions.answer(ledger, id_, words))
    if meaning and not may_accept:
        raise UsageError("Only the user can accept a rule.", "Ask them to run `rumen review`.")
    if not (rule := stored_rules.rule_of_question(ledger, question.id)):
        return _about_a_problem_in_prose(ledger, question, words, meaning)
    if meaning is None:
        stored_rules.note_answer(ledger, rule, words)
        note = f"That is no plain yes or no, so nothing was decided: the rule is still {rule.state}."
    elif meaning:
        rule, note = stored_rules.accept(ledger, rule, answer=words), "The rule is accepted."
    else:
        rule, note = stored_rules.reject(ledger, rule, answer=words), "The rule is rejected."
    return Answered(stored_questions.get_question(ledger, id_), rule, note)


def _about_a_problem_in_prose(ledger: Ledger, question: Row, words: str, meaning: bool | None) -> Answered:
    """Such a question holds no line. A yes makes one of the fix that it quotes."""
    answered, line = stored_questions.answer(ledger, str(question.id), words), fix_as_rule(question.evidence)
    if meaning is None:
        return Answered(answered, note="That is no plain yes or no, so no rule was made.")
    if not meaning:
        made = [rule for rule in stored_rules.list_rules(ledger, states=["accepted"]) if rule.line == line]
        return Answered(answered, stored_rules.reject(ledger, made[0]) if made else None, "It is no rule.")
    if flaw_of(line):
        return Answered(answered, note="No fix is fit to be the line. Word one with `rumen rules add TEXT`.")
    rule = stored_rules.add(ledger, line, question.projects, kind="snag")
    return Answered(answered, rule, "The rule is accepted.")


def fix_as_rule(evidence: Sequence[Evidence]) -> str:
    """The line for a recurring problem that was stated in prose. Empty if no fix was recorded."""
    fix = fix_of(evidence)
    if not fix:
        return ""
    quote = code(clip(defused(inline(fix.quote)), _MAX_FIX_CHARS))
    return f"A problem that keeps coming back was fixed this way: {quote}"
