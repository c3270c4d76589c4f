"""What a "manage my memories" page needs: listing, updating and erasing a view's records."""
