"""What explains a backtest or an order ticket: attribution, compliance, panels and HTML."""
