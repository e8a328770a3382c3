"""From files and frames to labelled data sets, their splits and their features."""
