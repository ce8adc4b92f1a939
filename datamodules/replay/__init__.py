"""The replay: what is stored (chunks, frames), what is kept (retention), what is drawn."""
