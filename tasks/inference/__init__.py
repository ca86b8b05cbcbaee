"""What people get from a trained model: scored files, suggestions and exports."""
