"""What every layer uses: findings, secrets, git, errors and files."""
