"""Reading one page: ask the model, judge the reply, try again or say why not."""
