"""The recurrent layers with which the bots read and write texts."""
