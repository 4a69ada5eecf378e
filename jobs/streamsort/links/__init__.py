"""Link graphs: in-links, and links as features of documents."""
