"""Each module is one suite, with a function run(setting) that prints its table."""
