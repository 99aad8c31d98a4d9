"""PhotoBook's listener task, as a task of your own on dialoggraph."""
