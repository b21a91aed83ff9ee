"""What turns a network's pooled features into a verdict, in place of its softmax layer."""
