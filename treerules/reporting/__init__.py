"""Reports for business readers: a page, Markdown, or a workbook."""
