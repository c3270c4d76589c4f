"""From conversations and texts to beliefs, with an extractor whose output is never trusted.

messages    Chat messages, in the shapes that SDKs use, become turns.
threads     Turns are stored once each, and wait there for extraction.
scenes      What an extractor is shown.
answers     What it returns becomes changes, or problems.
grounding   The turn that a change rests on.
spelling    Known spellings of names.
writing     A change becomes a claim.
observe     Those steps in order, as `ingest` has them for a text. `steps` runs either.
extractor   One for OpenAI-compatible servers, with its `prompts` and its `endpoint`.
"""
