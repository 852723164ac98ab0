"""Retinue's own words: cards and phrases for people, prompts for agents."""
