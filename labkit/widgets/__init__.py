"""What a learner operates in a notebook. Widgets call ops and show views."""
