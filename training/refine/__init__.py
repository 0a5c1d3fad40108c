"""From failed rollouts to the atoms at fault, and to the next dataset."""
