"""The one tokeniser."""
