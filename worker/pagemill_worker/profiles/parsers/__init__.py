"""The formats that models answer in, each read into typed blocks."""
