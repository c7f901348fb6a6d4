"""Files, data frames and provider responses, brought to one validated form."""
