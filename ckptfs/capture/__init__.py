"""From what the server saw to rows in the store: spool, recorder, actors, rules, sweep."""
