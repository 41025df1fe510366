"""Pure rules of money: no I/O and no clock."""
