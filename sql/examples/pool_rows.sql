SELECT entity, names FROM pool ORDER BY row
