package android.widget;

import android.content.Context;
import android.view.View;
import desktop.Handset;

public class TextView extends View {
    private boolean isTitle;
    private String text = "";

    public final void setText(CharSequence next) {
        change();
        if (isTitle && !text.contentEquals(next)) Handset.tell("screen: " + next);
        text = next.toString();
    }

    public TextView(Context context) {}
    public void setTextSize(float size) { isTitle = size > 40; }
    public void setTextColor(int colour) {}
    public void setGravity(int gravity) {}
}
