"""What every agent shares: the acting interface and the LightningModule base."""
