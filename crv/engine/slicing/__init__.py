"""Plans that take slices from a trace, so that explaining runs at the speed of checking."""
