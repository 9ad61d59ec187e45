"""Everything that learns. It works on embeddings and knows nothing of Kafka or HTTP."""
