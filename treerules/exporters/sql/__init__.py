"""A model as SQL. `forms.write_sql` is the way in."""
