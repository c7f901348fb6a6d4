"""Replies of language models. Each vendor's becomes a `Reply`, and `answer` reads them all."""
