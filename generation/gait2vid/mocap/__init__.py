"""Reading motion capture, and naming its points by the places on the body where they sit."""
