"""What the user did lately. It stays in memory."""
