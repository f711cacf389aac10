"""OCR without a GPU: the PP-OCR models that the rapidocr package carries, and rule-based layout."""
