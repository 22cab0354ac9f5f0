"""Statistical models, which turn results into a posterior for each arm, independently of any allocation rule."""
