"""From .world text to a typed program."""
