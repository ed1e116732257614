"""From the seeds in a folder to tables, figures and a page."""
