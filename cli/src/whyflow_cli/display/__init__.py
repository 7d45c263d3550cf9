"""Styled lines, their layout, and the streams that they are written to."""
