"""What one process measures, whichever runtime it holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Timing:
    """The fields have the names and meanings of those of `tensortap bench --json`."""

    min_ms: float
    median_ms: float
    runs: int
    load_ms: float  # without any conversion ahead of time
    first_ms: float
    base_rss_mb: float
    peak_rss_mb: float
