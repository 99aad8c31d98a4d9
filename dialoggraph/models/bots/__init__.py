"""The recurrent bots, which write their own questions and answers."""
