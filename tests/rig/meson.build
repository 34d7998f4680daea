# Programs that stand in for instruments.
