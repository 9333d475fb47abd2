"""Every sentence, template and page, made from a summary."""
