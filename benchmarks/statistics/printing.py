"""Tables in Markdown."""


def print_table(title, rows):
    """From (name, {heading: text}) pairs. A row with other headings starts a new table."""
    header = None
    for name, row in rows:
        if header != (header := list(row)):
            print(f"\n| {title} | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
        print(f"| {name} | {' | '.join(row.values())} |", flush=True)
