"""GuessWhich between two bots: self-play, asking by information gain, and REINFORCE."""
