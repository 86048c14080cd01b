
/* After a run, makes the states that it has left those that the next run starts from. Their images change places. */
void @name_next_frame(@name_args *args);
