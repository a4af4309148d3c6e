web: bridge serve --host 0.0.0.0
