"""The one place where markdown is written. Whatever a page holds, it renders as text."""
