package android.widget;

import android.content.Context;

public class Button extends TextView {
    public static OnClickListener listener;

    public Button(Context context) { super(context); }
    public void setOnClickListener(OnClickListener next) { listener = next; }
}
