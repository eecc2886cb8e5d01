"""A model's tokenizer files and chat templates."""
