"""From pipelines that were made elsewhere to documents."""
