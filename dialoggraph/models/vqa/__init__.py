"""The graph ranker that sees a photo through a frozen VQA model."""
