"""Pictures with a label each, laid out as people keep them: in folders, lists or CSV files."""
