"""From a Plan to samples, in memory or in a file."""
