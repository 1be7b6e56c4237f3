"""Answers to questions, of which a plain yes or no also decides a rule."""

import re
from dataclasses import dataclass

from rumen.errors import UsageError
from rumen.ledger import stored_questions, stored_rules
from rumen.ledger.database import Ledger
from rumen.ledger.rows import users_words
from rumen.ledger.stored_rows import Row
from rumen.model.rules import Rule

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
    if not (rule := stored_rules.rule_of_question(ledger, question.id)):  # an earlier release asked it
        note = "This question holds no rule. Word one with `rumen rules add TEXT`."
        return Answered(stored_questions.answer(ledger, id_, words), note=note)
    if meaning and not may_accept:
        raise UsageError("Only the user can accept a rule.", "Ask them to run `rumen review`.")
    if meaning is None:
        stored_rules.note_answer(ledger, rule, words)
        note = f"That is no plain yes or no, so nothing was decided: the rule is still {rule.state}."
    elif meaning:
        rule, note = stored_rules.accept(ledger, rule, answer=words), "The rule is accepted."
    else:
        rule, note = stored_rules.reject(ledger, rule, answer=words), "The rule is rejected."
    return Answered(stored_questions.get_question(ledger, id_), rule, note)
