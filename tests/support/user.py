"""What a user says about insights and questions, without a process for each command."""

from rumen.ledger import stored_insights, stored_questions, stored_rules
from rumen.ledger.access import open_ledger
from rumen.present.brief import gather_brief, mark_shown


class User:
    def __init__(self, db):
        self._settings = db.settings()

    def _do(self, action, *arguments, **named):
        with open_ledger(self._settings) as ledger:
            return action(ledger, *arguments, **named)

    def judge(self, row, verdict, reason=None):
        return self._do(stored_insights.judge, str(row["id"]), verdict, reason)

    def forget(self, row):
        return self._do(stored_insights.forget, str(row["id"]))

    def answer(self, row, words):
        return self._do(stored_questions.answer, str(row["id"]), words)

    def rules(self):
        return self._do(stored_rules.list_rules)

    def accept(self, rule, line=None):
        return self._do(stored_rules.accept, rule, line)

    def reject(self, rule):
        return self._do(stored_rules.reject, rule)

    def show(self, row):
        return self._do(stored_insights.get_insight, str(row["id"]))

    def brief(self, **filters):
        """It counts as having seen the questions."""
        brief = self._do(gather_brief, self._settings, **filters)
        self._do(mark_shown, brief)
        return brief
