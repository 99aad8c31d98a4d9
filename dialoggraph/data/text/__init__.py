"""From texts to words, token ids and prefix trees."""
