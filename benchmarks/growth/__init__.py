"""The `growth` benchmark's marketplace, and the steps that use every command, route and page."""
