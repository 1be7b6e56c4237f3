"""The wording of insights and questions."""
